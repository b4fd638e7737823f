# Prometheus alerting rules for feedkeeper. They expect a scrape job named "feedkeeper" that has
# every node's admin listener as a target.
#
# Set thresholds under [alerts] in feedkeeper's settings, not here. The daemon evaluates them, so
# these rules agree with `feedkeeper status`. The runbook annotations point into docs/runbook.md.
groups:
  # The daemon has no alert of its own for these. For example, it cannot post while it is down.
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
          summary: "{{ $labels.instance }} cannot post alerts to its webhook"
          runbook: runbook.md#the-webhook-fails
      - alert: FeedkeeperRefusingPushes
        expr: increase(feedkeeper_pushes_refused_total{reason!="method"}[5m]) > 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests ({{ $labels.reason }})"
          runbook: runbook.md#pushes_refused
      # It stays quiet for a subscription without odds. Lengthen 30m if yours has no live odds.
      - alert: FeedkeeperOddsStopped
        expr: |
          sum by (job) (increase(feedkeeper_table_records_written_total{table="result"}[30m])) > 0
          and sum by (job) (increase(feedkeeper_table_records_written_total{table="bettingoffer"}[1d])) > 0
          unless sum by (job) (increase(feedkeeper_table_records_written_total{table="bettingoffer"}[30m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Scores are being written, but no odds have been for 30 minutes"
          runbook: runbook.md#one-table-stops
      - alert: FeedkeeperGapsOpen
        expr: max by (job) (feedkeeper_subscription_gaps) > 0
        for: 1h
        labels: { severity: advisory }
        annotations:
          summary: "{{ $value }} gaps are neither filled nor dismissed; see `feedkeeper gaps list`"
          runbook: runbook.md#subscription_gap

  - name: feedkeeper-node
    rules:
      - alert: FeedkeeperCannotAccept
        expr: feedkeeper_alert{alert="cannot_accept"} == 1
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses pushes: its inbox is full or not writable"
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
          summary: "{{ $labels.instance }} needs a replay: the database was restored and lacks files"
          runbook: runbook.md#database_restored
      - alert: FeedkeeperPushesRefused
        expr: feedkeeper_alert{alert="pushes_refused"} == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has refused every push since the last one that it accepted"
          runbook: runbook.md#pushes_refused
      - alert: FeedkeeperFallingBehind
        expr: feedkeeper_alert{alert="falling_behind"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is falling behind: files have waited too long in its inbox"
          runbook: runbook.md#falling_behind
      - alert: FeedkeeperFilesSetAside
        expr: feedkeeper_alert{alert="files_set_aside"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has files that keep failing while the others load"
          runbook: runbook.md#files_set_aside
      - alert: FeedkeeperRowFrozen
        expr: feedkeeper_alert{alert="row_frozen"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} found a row that refuses updates because its n is too high"
          runbook: runbook.md#row_frozen
      - alert: FeedkeeperBackupFailing
        expr: feedkeeper_alert{alert="backup_failing"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot keep the backup up to date"
          runbook: runbook.md#backup_failing
      - alert: FeedkeeperTableLost
        expr: feedkeeper_alert{alert="table_lost"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} found a feed table dropped or emptied"
          runbook: runbook.md#table_lost
      - alert: FeedkeeperHistoryLost
        expr: feedkeeper_alert{alert="history_lost"} == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} found that recorded history has gone"
          runbook: runbook.md#history_lost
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
          summary: "{{ $labels.instance }} is running out of disk space"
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

  # Every node reports the same value for these, so each rule fires once for the whole job.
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
          summary: "No push has arrived for an unusually long time"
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
          summary: "The push rate is unusually high or low"
          runbook: runbook.md#rate_unusual
      - alert: FeedkeeperNewDrift
        expr: max by (job) (feedkeeper_alert{alert="new_drift"}) == 1
        for: 1m
        labels: { severity: advisory }
        annotations:
          summary: "The feed sends a new attribute or record type that the tables lack"
          runbook: runbook.md#new_drift
      - alert: FeedkeeperSubscriptionGap
        expr: max by (job) (feedkeeper_alert{alert="subscription_gap"}) == 1
        for: 1m
        labels: { severity: advisory }
        annotations:
          summary: "A push may be missing: a subscription's updates have a gap"
          runbook: runbook.md#subscription_gap
