"""Taking a JUnit file into the history, once.

A file is accepted whole or not at all, in one short transaction. Its tests then become results in
many more, which any replica can take over. Its job is running until the last.
"""

from opfarm_api.jobs.imports.accepting import UPLOAD_PREFIX, admit, remove_lost_uploads, take
from opfarm_api.jobs.imports.recording import resume_imports

__all__ = ["UPLOAD_PREFIX", "admit", "remove_lost_uploads", "resume_imports", "take"]
