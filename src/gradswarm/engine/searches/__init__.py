"""Global methods. Each follows `protocol.requests.Search`."""
