"""What the gateway and the issuer share, as the two services that every device can reach."""
