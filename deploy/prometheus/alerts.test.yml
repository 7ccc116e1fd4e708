# promtool test rules alerts.test.yml
# Each case has a healthy deployment, detector-well, beside the faulty ones, and asks for exactly the alerts that fire.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a feed goes silent, or every worker disappears
    interval: 1m
    input_series:
      - {series: 'up{job="detector-well"}', values: 1x30}
      - {series: 'detector_last_session_timestamp_seconds{job="detector-well", instance="idle"}', values: 0x30}
      - {series: 'detector_last_session_timestamp_seconds{job="detector-well", instance="busy"}', values: 0+60x30}
      - {series: 'up{job="detector"}', values: 1x30}
      - {series: 'detector_last_session_timestamp_seconds{job="detector"}', values: 0+60x10 600x20}
      - {series: 'up{job="detector-gone"}', values: 1x30}
      - {series: 'detector_last_session_timestamp_seconds{job="detector-gone"}', values: 0+60x14 stale}
      - {series: 'up{job="node"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 19m, alertname: DetectorFeedSilent, exp_alerts: []}
      - eval_time: 21m
        alertname: DetectorFeedSilent
        exp_alerts:
          - exp_labels: {job: detector, severity: critical}
            exp_annotations: {summary: "detector is scoring nothing. Look at the sensor, the replay and the workers."}
          - exp_labels: {job: detector-gone, severity: critical}
            exp_annotations:
              summary: detector-gone is scoring nothing. Look at the sensor, the replay and the workers.

  - name: the hub stays down, where a restart is let pass
    interval: 1m
    input_series:
      - {series: 'up{job="detector-well"}', values: 1x12 0 0 1x10}
      - {series: 'detector_hub_up{job="detector-well"}', values: 1x12 stale _ 1x10}
      - {series: 'up{job="detector", instance="hub"}', values: 1x9 0x10}
      - {series: 'detector_hub_up{job="detector", instance="hub"}', values: 1x9 stale}
      - {series: 'detector_hub_up{job="detector", instance="worker"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: DetectorHubDown, exp_alerts: []}
      - eval_time: 16m
        alertname: DetectorHubDown
        exp_alerts:
          - exp_labels: {job: detector, severity: critical}
            exp_annotations: {summary: "The hub of detector is down or has no model yet, so no incident is raised."}

  - name: lag grows, where a backlog that drains is let pass
    interval: 1m
    input_series:
      - {series: 'detector_lag_messages{job="detector-well"}', values: 90000-1000x30}
      - {series: 'detector_lag_messages{job="detector-small"}', values: 0+1x30}
      - {series: 'detector_lag_messages{job="detector", instance="a"}', values: 0+50x30}
      - {series: 'detector_lag_messages{job="detector", instance="b"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: DetectorLagGrowing, exp_alerts: []}
      - eval_time: 20m
        alertname: DetectorLagGrowing
        exp_alerts:
          - exp_labels: {job: detector, severity: warning}
            exp_annotations:
              summary: The workers of detector keep falling behind. Add some before retention drops sessions.

  - name: everything is rejected, where a trickle is let pass
    interval: 1m
    input_series:
      - {series: 'detector_rejected_total{job="detector-well"}', values: 0+5x20}
      - {series: 'detector_sessions_total{job="detector-well", verdict="benign"}', values: 0+1000x20}
      - {series: 'detector_rejected_total{job="detector"}', values: 0+1000x20}
      - {series: 'detector_sessions_total{job="detector", verdict="benign"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: DetectorRejecting, exp_alerts: []}
      - eval_time: 12m
        alertname: DetectorRejecting
        exp_alerts:
          - exp_labels: {job: detector, severity: warning}
            exp_annotations: {summary: detector rejects over 1% of its input. The rejected output says why.}

  - name: the error rises and a retrain fails, and both clear after an hour
    interval: 1m
    input_series:
      - {series: 'detector_drift_alarms_total{job="detector-well"}', values: 2x80}
      - {series: 'detector_retrains_total{job="detector-well", outcome="kept"}', values: 0+1x80}
      - {series: 'detector_drift_alarms_total{job="detector"}', values: 0x9 1x70}
      - {series: 'detector_retrains_total{job="detector", outcome="failed"}', values: 0x9 1x70}
    alert_rule_test:
      - eval_time: 11m
        alertname: DetectorErrorRising
        exp_alerts:
          - exp_labels: {job: detector, severity: warning}
            exp_annotations:
              summary: The model of detector has begun to err more on labelled sessions. Label the review queue.
      - eval_time: 11m
        alertname: DetectorRetrainFailed
        exp_alerts:
          - exp_labels: {job: detector, severity: warning}
            exp_annotations:
              summary: A retrain of detector failed, and the last model still serves. The hub's log says why.
      - {eval_time: 75m, alertname: DetectorErrorRising, exp_alerts: []}
      - {eval_time: 75m, alertname: DetectorRetrainFailed, exp_alerts: []}

  - name: a feature stays far off, where a burst is let pass
    interval: 1m
    input_series:
      - {series: 'detector_feature_drift{job="detector-well", feature="duration"}', values: 9x30 1x40}
      - {series: 'detector_feature_drift{job="detector", feature="duration"}', values: 4x70}
    alert_rule_test:
      - {eval_time: 30m, alertname: DetectorFeatureDrift, exp_alerts: []}
      - eval_time: 61m
        alertname: DetectorFeatureDrift
        exp_alerts:
          - exp_labels: {job: detector, feature: duration, severity: warning}
            exp_annotations: {summary: "In detector, duration has been far from the training data for an hour."}

  - name: a receiver is away and the allowlist is broken
    interval: 1m
    input_series:
      - {series: 'detector_outbox_backlog{job="detector-well", receiver="webhook"}', values: 3x4 0x10}
      - {series: 'detector_allowlist_broken{job="detector-well"}', values: 1 1 0x13}
      - {series: 'detector_outbox_backlog{job="detector", receiver="webhook"}', values: 3x15}
      - {series: 'detector_outbox_refused{job="detector-well", receiver="webhook"}', values: 0x15}
      - {series: 'detector_outbox_refused{job="detector", receiver="splunk"}', values: 0 1x14}
      - {series: 'detector_allowlist_broken{job="detector"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 4m, alertname: DetectorIncidentsUndelivered, exp_alerts: []}
      - eval_time: 11m
        alertname: DetectorIncidentsUndelivered
        exp_alerts:
          - exp_labels: {job: detector, receiver: webhook, severity: critical}
            exp_annotations: {summary: Incidents of detector are not reaching the webhook.}
      - eval_time: 2m
        alertname: DetectorIncidentsRefused
        exp_alerts:
          - exp_labels: {job: detector, receiver: splunk, severity: warning}
            exp_annotations: {summary: The splunk of detector refused events. The console can send them again.}
      - eval_time: 6m
        alertname: DetectorAllowlistBroken
        exp_alerts:
          - exp_labels: {job: detector, severity: warning}
            exp_annotations: {summary: "detector cannot read its allowlist, so the last good entries hold."}

  - name: one disk fills, one is held level by --keep, and one is nearly full
    interval: 5m
    input_series:
      - {series: 'detector_disk_free_bytes{job="detector", instance="filling", folder="out"}', values: 45000-30x200}
      - {series: 'detector_disk_free_bytes{job="detector", instance="level", folder="out"}', values: 30000x199 28000}
      - {series: 'detector_disk_free_bytes{job="detector", instance="full", folder="out"}', values: 9000x200}
      - {series: 'detector_disk_size_bytes{job="detector", instance="filling", folder="out"}', values: 100000x200}
      - {series: 'detector_disk_size_bytes{job="detector", instance="level", folder="out"}', values: 100000x200}
      - {series: 'detector_disk_size_bytes{job="detector", instance="full", folder="out"}', values: 100000x200}
    alert_rule_test:
      - eval_time: 1000m
        alertname: DetectorDiskFilling
        exp_alerts:
          - exp_labels: {job: detector, instance: filling, severity: warning}
            exp_annotations: {summary: "The disk of filling will be full within a week. Make room, or set --keep."}
      - eval_time: 10m
        alertname: DetectorDiskNearlyFull
        exp_alerts:
          - exp_labels: {job: detector, instance: full, severity: critical}
            exp_annotations: {summary: "The disk of full is over 90% full, and the detector stops when it fills."}
