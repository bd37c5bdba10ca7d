"""Working with CI: webhooks and nightly runs in, commit statuses and callbacks out."""
