# Temporal's dynamic settings. It reads this file again every minute.
frontend.enableServerVersionCheck:
  - value: false
