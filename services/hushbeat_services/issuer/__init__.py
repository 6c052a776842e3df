"""The token issuer: it signs as many tokens for each account as the plan has reports."""
