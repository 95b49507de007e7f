"""Hashes that are committed, and so must never depend on the machine or the Python version."""

import hashlib

import msgspec


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def sha256_of_json(value: object) -> str:
    """Hash compact UTF-8 JSON with sorted keys."""
    return sha256(msgspec.json.encode(value, order="sorted"))


def short_hash(name: str) -> str:
    """Stands for any name, such as a task's, in the name of a file."""
    return sha256(name.encode())[:16]


def content_name(data: bytes, suffix: str) -> str:
    """The name under which these bytes are stored."""
    return sha256(data) + suffix.lower()


def hash_in(name: str) -> str:
    """The hash that a `content_name` was made from."""
    return name.partition(".")[0]


def is_content_of(name: str, data: bytes) -> bool:
    return hash_in(name) == sha256(data)
