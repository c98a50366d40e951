"""Loads OPC UA feeds: from the server's history, and from subscriptions where it has none."""
