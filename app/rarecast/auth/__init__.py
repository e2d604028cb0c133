"""API keys, console sign-ins and the audit trail."""
