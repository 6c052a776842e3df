"""Synthetic heart-rate series, drawn from released rows alone and so at no further privacy cost."""
