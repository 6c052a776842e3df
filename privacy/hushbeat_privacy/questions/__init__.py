"""The kinds of question. A new kind is one module, added to the two unions here."""

from hushbeat_privacy.questions.base import Ask
from hushbeat_privacy.questions.heart_rate import HeartRate

AnyAsk = Ask
AnyQuestion = HeartRate
