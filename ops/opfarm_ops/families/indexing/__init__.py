"""Ops that read and write elements at places given by indices or masks."""
