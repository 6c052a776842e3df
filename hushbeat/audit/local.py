"""The local guarantee: what one device's reports give away, to anyone."""

from dataclasses import dataclass

import numpy as np

from hushbeat.audit.bounds import Game, best_threshold, play
from hushbeat.audit.checks import FAMILY_ALARM, Check
from hushbeat.audit.leading import leading_number
from hushbeat.audit.periods import Sent
from hushbeat.audit.reports import Attack, attack_question
from hushbeat.audit.senders import audit_senders
from hushbeat_privacy.accounting import epsilon_of_ratio, ratio_within
from hushbeat_privacy.questions.learned import LearnedNumber
from hushbeat_schemas.locks import Lock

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
    leading, lesser_effort = leading_number(lock), effort * min(1, 3 / count)
    attacks = [
        attack_question(
            lock,
            number,
            FAMILY_ALARM / count,
            effort if number == (leading or 0) else lesser_effort,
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
    stated = float(budget.epsilon_per_report * budget.reports_per_period)
    fleet, of_senders = audit_senders(lock, attacks[leading or 0].attacker.pair[:, 0], effort)
    period = _play_periods(lock, fleet, None if leading is None else attacks[leading])
    checks = [
        _check_tables(lock, losses),
        _check_reports(losses),
        Check(
            "period_loss",
            "A whole period's reports give away no more than the stated ε",
            period.epsilon_lower_bound <= stated,
            f"Measured ε ≥ {period.epsilon_lower_bound:.3f} against {stated:g}, "
            f"with windows and questions in view, over {period.trials:,} periods a wearer.",
        ),
        *of_senders,
        *(_check_leakage(one) for one in lock.questions if isinstance(one, LearnedNumber)),
    ]
    bound = max(game.epsilon_lower_bound for game in (period, *(a.game for a in attacks)))
    return LocalAudit(stated, bound, losses, period, checks)


def _check_tables(lock: Lock, losses: list[QuestionLoss]) -> Check:
    allowed = lock.plan.device.epsilon_per_report
    passed = all(ratio_within(question.client.ratio, allowed) for question in lock.questions)
    worst = max(losses, key=lambda loss: loss.epsilon_of_table)
    evidence = (
        f"The table for {worst.question} has ε = {worst.epsilon_of_table:.6g} exactly, "
        f"against {worst.epsilon_stated:.6g} a report."
    )
    return Check("tables", "Every table keeps within its ε", passed, evidence)


def _check_leakage(question: LearnedNumber) -> Check:
    bits, bound = question.leakage_bits, question.trait.leakage_bits
    claim = "The learned table keeps within its bound on leakage"
    evidence = f"It gives away {bits:.4g} bits against {bound:g}, on the lock's training data."
    return Check("trait_leakage", claim, bits <= bound, evidence)


def _check_reports(losses: list[QuestionLoss]) -> Check:
    worst = max(losses, key=lambda loss: loss.game.epsilon_lower_bound)
    bound = worst.game.epsilon_lower_bound
    evidence = (
        f"Measured ε ≥ {bound:.3f} for {worst.question} against {worst.epsilon_stated:.4g}, "
        f"over {worst.game.trials:,} reports a wearer."
    )
    claim = "One report gives away no more than its share of ε"
    return Check("report_loss", claim, bound <= worst.epsilon_stated, evidence)


def _play_periods(lock: Lock, sent: Sent, attack: Attack | None) -> Game:
    """Tell the first two wearers apart by all that a device sent: questions, windows and answers.

    A quarter of the devices teach the score, a quarter set the threshold, and the rest count.
    `attack` is the one that these two wearers were picked for. Without one, each symbol is scored.
    """
    rows = sent.devices < 2 * sent.each
    devices, quarter = sent.devices[rows], sent.each // 4
    part = sent.windows[rows] * _PARTS_OF_PERIOD // lock.plan.time.windows % _PARTS_OF_PERIOD
    payloads = sent.reports.payloads[rows]
    cells = 256 * (sent.questions[rows] * _PARTS_OF_PERIOD + part)
    cells += attack.points_to_first(payloads) if attack else payloads[:, 0]
    teaching, size = devices % sent.each < quarter, cells.max(initial=0) + 1
    first, second = (
        np.bincount(cells[teaching & (devices // sent.each == wearer)], minlength=size) + 1
        for wearer in (0, 1)
    )
    scores = np.bincount(devices, np.log(first / second)[cells], 2 * sent.each).reshape(2, -1)
    tuning, counting = scores[:, quarter : 2 * quarter], scores[:, 2 * quarter :]
    threshold, _ = best_threshold(tuning[0], tuning[1], FAMILY_ALARM)
    return play(counting[0], counting[1], threshold, FAMILY_ALARM)
