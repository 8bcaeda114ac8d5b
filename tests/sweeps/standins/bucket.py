"""A stand-in for Google Cloud Storage, kept in a folder. It stays for the life of the process.

As there, folders exist only as prefixes, an object appears whole when it is closed, nothing is
appended to or renamed, and listings are cached unless that is turned off.
"""

import io
import os
import pathlib
import shutil
import sys
import uuid

import fsspec


class _Upload(io.BytesIO):
    def __init__(self, store, key):
        super().__init__()
        self.store, self.key = store, key

    def close(self):
        if not self.closed:
            draft, target = self.store.root / f"upload-{uuid.uuid4()}", self.store.root / self.key
            draft.write_bytes(self.getvalue())
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
            self.store.dircache.clear()
        super().close()


class Bucket(fsspec.AbstractFileSystem):
    protocol = ("gs", "gcs")
    root: pathlib.Path

    def info(self, path, **_):
        key = self._strip_protocol(path)
        if (self.root / key).is_file():
            return {"name": key, "type": "file", "size": (self.root / key).stat().st_size}
        if "/" not in key or any(files for _, _, files in os.walk(self.root / key)):
            return {"name": key, "type": "directory", "size": 0}
        raise FileNotFoundError(path)

    def ls(self, path, detail=True, **_):
        key = self._strip_protocol(path)
        if key in self.dircache:
            entries = self.dircache[key]
        elif (own := self.info(key))["type"] == "file":
            entries = [own]
        else:
            names = [f"{key}/{child.name}" for child in (self.root / key).glob("*")]
            entries = self.dircache[key] = [self.info(name) for name in names if self.exists(name)]
        return entries if detail else [entry["name"] for entry in entries]

    def _open(self, path, mode="rb", **_):
        assert mode in ("rb", "wb"), f"an object store cannot open in mode {mode}"
        return io.BytesIO((self.root / path).read_bytes()) if mode == "rb" else _Upload(self, path)

    def rm(self, path, recursive=False, **_):
        target = self.root / self.info(path)["name"]
        shutil.rmtree(target) if recursive and target.is_dir() else target.unlink()
        self.dircache.clear()

    def mv(self, *_, **__):
        raise AssertionError("an object store cannot rename")


def install(root):
    """Sends gs:// to `root`, and takes away every real client."""
    for client in ("gcsfs", "s3fs", "boto3", "google.auth", "google.cloud", "tensorflow"):
        assert client not in sys.modules, client
        sys.modules[client] = None
    Bucket.root = pathlib.Path(root)
    for protocol in Bucket.protocol:
        fsspec.register_implementation(protocol, Bucket, clobber=True)

    import tensorstore
    from orbax.checkpoint._src.path import gcs_utils

    def files_only(function):
        def guarded(spec, *arguments, **options):
            text = str(spec).replace('"', "'")
            assert not any(mark in text for mark in ("gs:", "s3:", "'gcs", "'s3'")), text
            return function(spec, *arguments, **options)

        return guarded

    tensorstore.open = files_only(tensorstore.open)
    tensorstore.KvStore.open = staticmethod(files_only(tensorstore.KvStore.open))
    gcs_utils.is_hierarchical_namespace_enabled = gcs_utils.is_zonal_bucket = lambda _: False
    gcs_utils.get_kvstore_for_gcs = lambda path: {
        "driver": "file",
        "path": f"{root}/{os.fspath(path).removeprefix('gs://').rstrip('/')}/",
    }
