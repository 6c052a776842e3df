"""What the job must know about Flink, beyond what Beam tells it."""

import json
import logging
import urllib.request
from http.client import HTTPException
from typing import Any

import grpc  # type: ignore[import-untyped, unused-ignore]
from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    GoogleCloudOptions,
    PortableOptions,
    StandardOptions,
)
from apache_beam.portability.api import beam_job_api_pb2, beam_job_api_pb2_grpc

# Otherwise Flink holds back what a bundle emits during a checkpoint, and lets the watermark pass.
SAFE_CHECKPOINTS = "--finish_bundle_before_checkpointing"

_LOGGER = logging.getLogger(__name__)
_DESCRIBE_SECONDS = 120
_REQUEST_SECONDS = 15
_ENDED = ("FINISHED", "FAILED", "CANCELED")


def is_flink(options: Any) -> bool:
    """A job server is known by the options that it takes."""
    endpoint = options.view_as(PortableOptions).job_endpoint
    if not endpoint:
        return "flink" in options.view_as(StandardOptions).runner.lower()
    with grpc.insecure_channel(endpoint) as channel:
        described = beam_job_api_pb2_grpc.JobServiceStub(channel).DescribePipelineOptions(
            beam_job_api_pb2.DescribePipelineOptionsRequest(), timeout=_DESCRIBE_SECONDS
        )
    return any(option.name == "flink_master" for option in described.options)


def name_job(options: Any, token: str) -> None:
    """Give the job a name that no other has, to cancel it by."""
    naming = options.view_as(GoogleCloudOptions)  # where Beam keeps --job_name for every runner
    naming.job_name = f"{naming.job_name or 'hushbeat'}-{token}"


def cancel(options: Any) -> None:
    """Beam's job server confirms a cancellation and leaves the job running, so ask Flink."""
    name = options.view_as(GoogleCloudOptions).job_name
    master = options.view_as(FlinkRunnerOptions).flink_master
    if master in ("[auto]", "[local]"):
        _LOGGER.warning(
            "Flink may still hold the job %s. Cancel it there, or give --flink_master=HOST:PORT "
            "to have that done for you.",
            name,
        )
        return
    jobs = ("" if "://" in master else "http://") + master.rstrip("/") + "/jobs"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{jobs}/overview", timeout=_REQUEST_SECONDS) as answer:
            listed = json.load(answer)["jobs"]
        for job in listed:
            if job["name"] == name and job["state"] not in _ENDED:
                request = urllib.request.Request(f"{jobs}/{job['jid']}?mode=cancel", method="PATCH")
                direct.open(request, timeout=_REQUEST_SECONDS).close()
    except (OSError, HTTPException, ValueError, KeyError):
        _LOGGER.warning("Flink has not confirmed the end of the job %s. Cancel it there.", name)
