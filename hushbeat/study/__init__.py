"""`hushbeat plan --duration`: the designs for a study, as facts and as a plan file."""
