"""Gives every Python process that has this folder on its path the stand-in bucket."""

import os
import traceback

try:
    import bucket

    bucket.install(os.environ["STAND_IN_BUCKETS"])
except BaseException:  # Python would print it and go on, with the real clients.
    traceback.print_exc()
    os._exit(99)
