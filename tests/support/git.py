"""A git repository in the working folder."""

import subprocess


def git(*words):
    settings = ["user.name=Test", "user.email=test@example.org", "protocol.file.allow=always"]
    options = [word for setting in settings for word in ("-c", setting)]
    return subprocess.run(["git", *options, *words], check=True, capture_output=True).stdout


def commit():
    git("add", ".")
    git("commit", "--allow-empty", "--message", "Change")


def branch():
    git("init", "--initial-branch", "main")
    commit()
    git("switch", "--create", "topic")
