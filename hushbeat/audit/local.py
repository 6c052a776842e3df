"""The local guarantee: what one device's reports give away, to anyone."""

import math
from dataclasses import dataclass

import numpy as np

from hushbeat.audit import envelopes
from hushbeat.audit.bounds import Game, best_threshold, chance_of_gap, play
from hushbeat.audit.checks import FAMILY_ALARM, Check
from hushbeat.audit.heart_rate import heart_rate_number
from hushbeat.audit.payloads import draw_symbols
from hushbeat.audit.periods import Sent, run_devices, run_fleet, window_stride
from hushbeat.audit.reports import Attack, attack_question
from hushbeat.audit.wearers import TestWearer, contrasting_wearers
from hushbeat_privacy.accounting import epsilon_of_ratio, ratio_within
from hushbeat_privacy.observations import Observations, SignalMinutes
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_schemas.locks import Lock

_FLEET_REPORTS_A_WEARER = 40_000
_DEVICES_A_WEARER, _FEWEST_DEVICES_A_WEARER = 100, 4
_REFERENCE_REPORTS = 20_000
_PARTS_OF_PERIOD = 8


@dataclass(frozen=True)
class QuestionLoss:
    """Of one report."""

    question: str
    epsilon_stated: float
    epsilon_of_table: float
    game: Game


@dataclass(frozen=True)
class LocalAudit:
    epsilon_stated: float
    epsilon_lower_bound: float
    questions: list[QuestionLoss]
    period: Game
    checks: list[Check]


def audit_local(lock: Lock, effort: float = 1.0) -> LocalAudit:
    """`effort` scales the number of trials. Less of it loosens bounds, and keeps them sound."""
    budget, count = lock.plan.device, len(lock.questions)
    heart_rate, lesser_effort = heart_rate_number(lock), effort * min(1, 3 / count)
    attacks = [
        attack_question(
            lock, number, FAMILY_ALARM / count, effort if number == heart_rate else lesser_effort
        )
        for number in range(count)
    ]
    losses = [
        QuestionLoss(
            question.title,
            float(budget.epsilon_per_report),
            epsilon_of_ratio(question.client.ratio),
            attack.game,
        )
        for question, attack in zip(lock.questions, attacks, strict=True)
    ]
    wearers = contrasting_wearers(lock.plan, attacks[heart_rate].attacker.pair[:, 0])
    reports = budget.reports_per_period
    fleet = run_fleet(
        lock, wearers, 4 * max(25, int(_FLEET_REPORTS_A_WEARER * effort / reports / 4))
    )
    # A device takes longer with each report that it makes, and copies the lock to its ledger.
    affordable = _DEVICES_A_WEARER * min(1, 16 / reports, 1e6 / len(lock.text)) * math.sqrt(effort)
    devices = run_devices(lock, wearers, max(_FEWEST_DEVICES_A_WEARER, int(affordable)))
    period = _play_periods(lock, fleet, attacks[heart_rate])
    checks = [
        _check_tables(lock, losses),
        _check_reports(losses),
        Check(
            "period_loss",
            "A whole period's reports give away no more than the stated ε",
            period.epsilon_lower_bound <= budget.epsilon_per_period,
            f"Measured ε ≥ {period.epsilon_lower_bound:.3f} against {budget.epsilon_per_period:g}, "
            f"with windows and questions in view, over {period.trials:,} periods a wearer.",
        ),
        envelopes.check_independence(lock, wearers, fleet, "fleet"),
        envelopes.check_independence(lock, wearers, devices, "device"),
        envelopes.check_conformance(lock, [fleet, devices]),
        _check_answers(lock, wearers, devices),
    ]
    bound = max(game.epsilon_lower_bound for game in (period, *(a.game for a in attacks)))
    return LocalAudit(budget.epsilon_per_period, bound, losses, period, checks)


def _check_tables(lock: Lock, losses: list[QuestionLoss]) -> Check:
    allowed = lock.plan.device.epsilon_per_report
    passed = all(ratio_within(question.client.ratio, allowed) for question in lock.questions)
    worst = max(losses, key=lambda loss: loss.epsilon_of_table)
    evidence = (
        f"The table for {worst.question} has ε = {worst.epsilon_of_table:.6g} exactly, "
        f"against {worst.epsilon_stated:.6g} a report."
    )
    return Check("tables", "Every table keeps within its ε", passed, evidence)


def _check_reports(losses: list[QuestionLoss]) -> Check:
    worst = max(losses, key=lambda loss: loss.game.epsilon_lower_bound)
    bound = worst.game.epsilon_lower_bound
    evidence = (
        f"Measured ε ≥ {bound:.3f} for {worst.question} against {worst.epsilon_stated:.4g}, "
        f"over {worst.game.trials:,} reports a wearer."
    )
    claim = "One report gives away no more than its share of ε"
    return Check("report_loss", claim, bound <= worst.epsilon_stated, evidence)


def _play_periods(lock: Lock, sent: Sent, attack: Attack) -> Game:
    """Tell the first two wearers apart by all that a device sent: questions, windows and answers.

    A quarter of the devices teach the score, a quarter set the threshold, and the rest count.
    """
    rows = sent.devices < 2 * sent.each
    devices, quarter = sent.devices[rows], sent.each // 4
    part = sent.windows[rows] * _PARTS_OF_PERIOD // lock.plan.time.windows % _PARTS_OF_PERIOD
    cells = 2 * (sent.questions[rows] * _PARTS_OF_PERIOD + part)
    cells += attack.points_to_first(sent.reports.payloads[rows])
    teaching, size = devices % sent.each < quarter, cells.max(initial=0) + 1
    first, second = (
        np.bincount(cells[teaching & (devices // sent.each == wearer)], minlength=size) + 1
        for wearer in (0, 1)
    )
    scores = np.bincount(devices, np.log(first / second)[cells], 2 * sent.each).reshape(2, -1)
    tuning, counting = scores[:, quarter : 2 * quarter], scores[:, 2 * quarter :]
    threshold, _ = best_threshold(tuning[0], tuning[1], FAMILY_ALARM)
    return play(counting[0], counting[1], threshold, FAMILY_ALARM)


def _check_answers(lock: Lock, wearers: list[TestWearer], sent: Sent) -> Check:
    """Compare single devices, which are too slow to measure ε on, with the code measured."""
    number = heart_rate_number(lock)
    client = lock.questions[number].client
    with_reading = (sent.questions == number) & (sent.windows % window_stride(lock) == 0)
    chances, compared = {}, 0
    for index, wearer in enumerate(wearers):
        own = sent.reports.payloads[with_reading & (sent.devices // sent.each == index)]
        if len(wearer.bpm) > 1 or not len(own):
            continue
        means = SignalMinutes.steady(0, 60, np.array([wearer.bpm]))
        steady = Observations(1, {HEART_RATE.name: means}, {})
        expected = draw_symbols(lock, number, client.observe(steady)[0], _REFERENCE_REPORTS)
        hits, other_hits = (np.bincount(s[:, 0], minlength=256) for s in (own, expected))
        chances[wearer.name] = chance_of_gap(hits, len(own), other_hits, len(expected)).min()
        compared += len(own)
    odd = [name for name, chance in chances.items() if chance <= FAMILY_ALARM / 256 / len(wearers)]
    evidence = (
        f"The answers of the wearer “{odd[0]}” do not follow the table."
        if odd
        else f"No difference in {compared:,} heart-rate answers."
    )
    claim = "A single device answers like the code that was measured"
    return Check("device_answers", claim, not odd, evidence)
