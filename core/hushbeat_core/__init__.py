"""What every other package needs: errors, times, array types, text, retries and whole files."""
