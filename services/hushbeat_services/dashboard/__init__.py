"""The live page and its read-only API. Both read the release store alone, at no privacy cost."""
