"""`hushbeat plan --statement`: a plan's privacy, for an ethics board or data-protection officer."""
