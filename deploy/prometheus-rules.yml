# Prometheus alerting rules for feedkeeper. They expect a scrape job named "feedkeeper" with every
# node's admin listener as a target. The limits are the daemon's own, set under [alerts], so these
# rules always agree with `feedkeeper status`. Each runbook entry is in docs/runbook.md.
groups:
  # A daemon that is gone cannot post to its webhook: only a watcher outside it can tell.
  - name: feedkeeper-outside
    rules:
      - alert: FeedkeeperDown
        expr: up{job="feedkeeper"} == 0 or absent(up{job="feedkeeper"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "feedkeeper {{ $labels.instance }} does not answer"
          runbook: runbook.md#daemon_stopped
      - alert: FeedkeeperWebhookFailing
        expr: feedkeeper_webhook_waiting_posts > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot post its alerts"
          runbook: runbook.md#the-webhook-fails
      - alert: FeedkeeperRefusingPushes
        expr: increase(feedkeeper_pushes_refused_total{reason!="method"}[5m]) > 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests ({{ $labels.reason }})"
          runbook: runbook.md#feed_silent

  - name: feedkeeper-node
    rules:
      - alert: FeedkeeperCannotAccept
        expr: feedkeeper_alert{alert="cannot_accept"} == 1
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses pushes: its inbox is full or cannot be written"
          runbook: runbook.md#cannot_accept
      - alert: FeedkeeperDatabaseDown
        expr: feedkeeper_alert{alert="database_down"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot use the database; pushes wait in its inbox"
          runbook: runbook.md#database_down
      - alert: FeedkeeperCannotLoad
        expr: feedkeeper_alert{alert="cannot_load"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} reaches the database but cannot load files"
          runbook: runbook.md#cannot_load
      - alert: FeedkeeperDatabaseRestored
        expr: feedkeeper_alert{alert="database_restored"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has files that the restored database lacks"
          runbook: runbook.md#database_restored
      - alert: FeedkeeperFallingBehind
        expr: feedkeeper_alert{alert="falling_behind"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has files that have waited too long"
          runbook: runbook.md#falling_behind
      - alert: FeedkeeperCannotMove
        expr: feedkeeper_alert{alert="cannot_move"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot move finished files out of its inbox"
          runbook: runbook.md#cannot_move
      - alert: FeedkeeperDiskLow
        expr: feedkeeper_alert{alert="disk_low"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is running out of disk"
          runbook: runbook.md#disk_low
      - alert: FeedkeeperNewErrors
        expr: feedkeeper_alert{alert="new_errors"} == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has new files in Error/"
          runbook: runbook.md#new_errors
      - alert: FeedkeeperReportFailing
        expr: feedkeeper_alert{alert="report_failing"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has a failing report"
          runbook: runbook.md#report_failing

  # Every node reports these alike, so they fire once for the job.
  - name: feedkeeper-shared
    rules:
      - alert: FeedkeeperNodeDown
        expr: max by (job) (feedkeeper_alert{alert="node_down"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "A node is down, and files in its inbox are stranded"
          runbook: runbook.md#node_down
      - alert: FeedkeeperFeedSilent
        expr: max by (job) (feedkeeper_alert{alert="feed_silent"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No push has come for unusually long"
          runbook: runbook.md#feed_silent
      - alert: FeedkeeperStatisticsFailing
        expr: max by (job) (feedkeeper_alert{alert="statistics_failing"}) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The statistics script is failing"
          runbook: runbook.md#statistics_failing
      - alert: FeedkeeperRateUnusual
        expr: max by (job) (feedkeeper_alert{alert="rate_unusual"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The push rate is far from its norm"
          runbook: runbook.md#rate_unusual
      - alert: FeedkeeperNewDrift
        expr: max by (job) (feedkeeper_alert{alert="new_drift"}) == 1
        for: 1m
        labels: { severity: advisory }
        annotations:
          summary: "The feed sends something new that no column holds"
          runbook: runbook.md#new_drift
      - alert: FeedkeeperSubscriptionGap
        expr: max by (job) (feedkeeper_alert{alert="subscription_gap"}) == 1
        for: 1m
        labels: { severity: advisory }
        annotations:
          summary: "A subscription's updates leave a gap"
          runbook: runbook.md#subscription_gap
