"""A deployment whose log a test writes record by record, and which either driver can run."""

import apache_beam as beam
import numpy as np
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import hushbeat
from hushbeat_pipelines import metrics
from hushbeat_privacy import randomness
from hushbeat_schemas.reports import ReportCodec
from hushbeat_transport.address import open_log
from support.plans import DAY_ONE, write_plan

GRACE, REVISION = 120, 3600
SMALL = {"time__period": "1h", "time__revisions": ["1h"], "heart_rate__range_bpm": [60, 70]}


def run_streaming_transforms(plan, **options):
    """The streaming pipeline, on the runner in this process. The log or `until` must end it."""
    job = hushbeat.open_job(plan, **options)
    with job.store, beam.Pipeline(FnApiRunner()) as pipeline:
        pipeline | hushbeat.ReadLog(job) | hushbeat.PublishReleases(job)


DRIVERS = {"passes": hushbeat.run, "streaming": run_streaming_transforms}


class Deployment:
    def __init__(self, folder, driver=hushbeat.run, *, log=None, start=0, **changes):
        self.driver = driver
        self.plan = write_plan(folder / "plan.toml", **changes)
        self.store, self.folder = folder / "store.db", log or folder / "log"
        self.lock = hushbeat.init(self.plan, self.store)
        self.log = open_log(str(self.folder))
        self.log.prepare(replay=True, keep_seconds=0)
        self.writer = self.log.writer()
        self.mark(start)

    def report(self, window=0, cohort=0, symbol=0, question=0):
        """`window` counts from the one that starts with DAY_ONE, or first after it."""
        time, symbols = self.lock.plan.time, np.array([[symbol]], np.uint8)
        number = time.ceil(DAY_ONE, time.window) // time.window + window
        codec = ReportCodec.of(self.lock)
        return codec.encode(
            np.array([cohort]), question, number, randomness.nonces(1), symbols
        ).tobytes()

    def send(self, second, *values):
        self.writer.append(values, [round(1000 * (DAY_ONE + second))] * len(values))

    def mark(self, second):
        self.writer.mark(round(1000 * (DAY_ONE + second)))

    def seal(self, second=3600):
        self.writer.seal(DAY_ONE + second)

    def run(self, until=None, **options):
        """Run the job, and return what became of the reports."""
        before = metrics.outcomes()
        options = {"log": self.folder, "store": self.store, "replay": True, **options}
        self.driver(self.plan, until=until and DAY_ONE + until, **options)
        return {
            key: value - before[key]
            for key, value in metrics.outcomes().items()
            if value != before[key]
        }

    def counts(self, cohort="a", view="window", **filters):
        rows = hushbeat.read_releases(self.store, view, cohort=cohort, **filters).to_pylist()
        return [row["value"] for row in rows if row["statistic"] == "reports"]
