# Secrets never go here. Put them in the environment, or in a .env file.
model: claude-sonnet-5-6

instructions: |
  You keep the team's notes. Keep answers short, and say what was and was not done.

tools:
  python: [tools.py] # paths are relative to this file

# Data tools run unasked. Every action waits for one of the approvers, unless a rule says otherwise.
approvals:
  approvers: ["@approvers"] # REPLACE. Slack groups, member ids or email addresses.
  rules: [] # such as {tool: add_note, when: size(args.text) < 20, then: allow}

  # `sayso policy test` checks these.
  tests:
    - {tool: read_notes, expect: allow}
    - {tool: add_note, args: {text: The release is on Thursday}, expect: ask}
