"""Designing a study: the plans that fit its lifetime budgets, their errors, and their power."""
