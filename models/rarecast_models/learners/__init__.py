"""The fitting steps that methods share."""
