"""Runs a program under the recorder, and turns the calls that it made into case ids."""
