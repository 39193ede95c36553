# Secrets never go here. Put them in the environment, or in a .env file.
# send_email reads SMTP_HOST and SMTP_FROM, and if needed SMTP_PORT, SMTP_USERNAME and SMTP_PASSWORD.
model: claude-sonnet-5-6

instructions: |
  You help the support team of an online shop with orders, refunds and emails to customers.
  Look an order up before you change it, and never guess an order id or an amount.
  Amounts are in US dollars. Keep answers short, and say what was and was not done.

tools:
  python: [tools.py] # paths are relative to this file

# Data tools run unasked. Every action waits for one of these people.
approvals:
  approvers: ["@support-leads"] # Slack groups, user ids or email addresses
  expires: 24h # a card that nobody answers closes, and its action does not run
