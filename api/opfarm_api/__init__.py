"""The REST service: routes, planning, dispatch and CI webhooks."""
