"""A stand-in for `gh api`, with the pull requests and comments in a JSON file."""

import json
import sys

HEAD = "1" * 40
EVENT = {
    "github.token": "token",
    "github.event.workflow_run.id": "1",
    "github.event.workflow_run.head_repository.owner.login": "fork",
    "github.event.workflow_run.head_branch": "$(exit 9)",
    "github.event.workflow_run.head_sha": HEAD,
    "github.event.workflow_run.html_url": "run-page",
}
PULLS = [{"number": 7, "head": {"sha": HEAD}}, {"number": 8, "head": {"sha": "newer"}}]

_GH = """
import argparse, json, pathlib, subprocess
parser = argparse.ArgumentParser()
for name in "api", "path", "--method", "--raw-field", "--jq":
    parser.add_argument(name)
args, _ = parser.parse_known_args()
file = pathlib.Path(__file__).with_name("forge.json")
state = json.loads(file.read_text())
path = args.path.removeprefix("repos/team/recipes/")
comments = state["issues/7/comments"]
body = (args.raw_field or "").removeprefix("body=")
if args.method == "POST":
    author = {"login": "github-actions[bot]"}
    state[path].append({"id": len(comments), "user": author, "body": body})
elif args.method == "PATCH":
    comments[int(path.removeprefix("issues/comments/"))]["body"] = body
else:
    assert path != "pulls" or args.raw_field == "head=fork:$(exit 9)"
    subprocess.run(["jq", "-r", args.jq], input=json.dumps(state[path]), text=True, check=True)
file.write_text(json.dumps(state))
"""


def comments_after_workflow(github, earlier=()):
    """Run the comment workflow, and give the text of pull request 7's comments."""
    file = github.commands / "forge.json"
    if not file.exists():
        file.write_text(json.dumps({"pulls": PULLS, "issues/7/comments": list(earlier)}))
    github.stub("gh", f"#!{sys.executable}{_GH}")
    github.context |= EVENT
    assert github.run("hetval-comment.yml"), github.log
    return [comment["body"] for comment in json.loads(file.read_text())["issues/7/comments"]]
