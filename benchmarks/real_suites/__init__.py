"""The farm on PaddleCustomDevice's own tests, disable lists and commits."""
