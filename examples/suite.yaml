data: support.csv
app: support_bot:answer
evaluators:
  - is_empty
  - contains
  - blocklist: [damn, stupid]
  - length: {max: 15}
thresholds:
  contains: 0.5
  is_empty: 0.1
  blocklist: 0.9  # A rule without a threshold or a baseline fails on any breach.
