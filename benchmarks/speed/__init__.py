"""The farm's speed, as ratios. docs/explanation/performance.md has the figures.

Everything runs on loopback. PostgreSQL, Redis, the server and the worker are started beforehand.
A job is timed from its submission until a poll sees it ended, and every case of it must pass.
The farm never answers from an earlier job's results. `rows.medians` says how rounds are taken.
"""
