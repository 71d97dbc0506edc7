# For `promtool test rules`. Each alert gets one series that must fire it, and some that must not.
rule_files: [../../docs/examples/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'ringq_tasks_overdue{instance="bad"}', values: 1x60}
      - {series: 'ringq_tasks_overdue{instance="brief"}', values: 0x38 1 1 0x20}
    alert_rule_test:
      - alertname: RingqTaskOverdue
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations:
              summary: A task is past its watchdog limit. The log has its backtrace.
  - interval: 1m
    input_series:
      - {series: 'ringq_queue_oldest_wait_seconds{queue="bad"}', values: 0+60x60}
      - {series: 'ringq_queue_tasks_finished_total{queue="bad"}', values: 7x60}
      - {series: 'ringq_queue_oldest_wait_seconds{queue="slow"}', values: 90x60}
      - {series: 'ringq_queue_tasks_finished_total{queue="slow"}', values: 0+5x60}
      - {series: 'ringq_queue_oldest_wait_seconds{queue="idle"}', values: 0x60}
      - {series: 'ringq_queue_tasks_finished_total{queue="idle"}', values: 7x60}
    alert_rule_test:
      - alertname: RingqQueueStalled
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, queue: bad}
            exp_annotations:
              summary: Queue bad has due work, and finishes none.
  - interval: 1m
    input_series:
      - {series: 'ringq_queue_oldest_wait_seconds{queue="bad"}', values: 11x60}
      - {series: 'ringq_queue_oldest_wait_seconds{queue="good"}', values: 9x60}
    alert_rule_test:
      - alertname: RingqBacklogOld
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, queue: bad}
            exp_annotations:
              summary: Work in queue bad waits for over 10 s.
  - interval: 1m
    input_series:
      - {series: 'ringq_queue_wait_seconds_bucket{queue="bad",class="user_interactive",le="0.065536000"}', values: 0+900x60}
      - {series: 'ringq_queue_wait_seconds_bucket{queue="bad",class="user_interactive",le="1.048576000"}', values: 0+1000x60}
      - {series: 'ringq_queue_wait_seconds_bucket{queue="bad",class="user_interactive",le="+Inf"}', values: 0+1000x60}
      - {series: 'ringq_queue_wait_seconds_bucket{queue="good",class="user_interactive",le="0.065536000"}', values: 0+999x60}
      - {series: 'ringq_queue_wait_seconds_bucket{queue="good",class="user_interactive",le="1.048576000"}', values: 0+1000x60}
      - {series: 'ringq_queue_wait_seconds_bucket{queue="good",class="user_interactive",le="+Inf"}', values: 0+1000x60}
      - {series: 'ringq_queue_wait_seconds_bucket{queue="patient",class="background",le="0.065536000"}', values: 0+900x60}
      - {series: 'ringq_queue_wait_seconds_bucket{queue="patient",class="background",le="1.048576000"}', values: 0+1000x60}
      - {series: 'ringq_queue_wait_seconds_bucket{queue="patient",class="background",le="+Inf"}', values: 0+1000x60}
    alert_rule_test:
      - alertname: RingqLatencyHigh
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, queue: bad, class: user_interactive}
            exp_annotations:
              summary: Urgent queue bad starts over 1% of its work more than 250 ms late.
  - interval: 1m
    input_series:
      - {series: 'ringq_queue_tasks_refused_total{queue="bad"}', values: 0+1x60}
      - {series: 'ringq_queue_tasks_refused_total{queue="once"}', values: 0x37 9x22}
    alert_rule_test:
      - alertname: RingqSubmitsRefused
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, queue: bad}
            exp_annotations:
              summary: Queue bad turns work away.
  - interval: 1m
    input_series:
      - {series: 'ringq_queue_outcomes_total{queue="bad",outcome="completed"}', values: 0+94x60}
      - {series: 'ringq_queue_outcomes_total{queue="bad",outcome="failed"}', values: 0+3x60}
      - {series: 'ringq_queue_outcomes_total{queue="bad",outcome="expired"}', values: 0+3x60}
      - {series: 'ringq_queue_outcomes_total{queue="good",outcome="completed"}', values: 0+96x60}
      - {series: 'ringq_queue_outcomes_total{queue="good",outcome="failed"}', values: 0+2x60}
      - {series: 'ringq_queue_outcomes_total{queue="good",outcome="expired"}', values: 0+2x60}
    alert_rule_test:
      - alertname: RingqWorkFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, queue: bad}
            exp_annotations:
              summary: Over 5% of the units or jobs of bad fail or expire.
  - interval: 1m
    input_series:
      - {series: 'ringq_class_run_delay_seconds_total{class="background"}', values: 0+50x60}
      - {series: 'ringq_class_cpu_seconds_total{class="background"}', values: 0+10x60}
      - {series: 'ringq_class_oldest_wait_seconds{class="background"}', values: 5x60}
      - {series: 'ringq_class_run_delay_seconds_total{class="default"}', values: 0+10x60}
      - {series: 'ringq_class_cpu_seconds_total{class="default"}', values: 0+10x60}
      - {series: 'ringq_class_oldest_wait_seconds{class="default"}', values: 5x60}
      - {series: 'ringq_class_run_delay_seconds_total{class="utility"}', values: 0+50x60}
      - {series: 'ringq_class_cpu_seconds_total{class="utility"}', values: 0+10x60}
      - {series: 'ringq_class_oldest_wait_seconds{class="utility"}', values: 0x60}
    alert_rule_test:
      - alertname: RingqClassStarved
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, class: background}
            exp_annotations:
              summary: Class background waits for a CPU over four times as long as it runs.
  - interval: 1m
    input_series:
      - {series: 'ringq_class_workers{class="default",state="blocked"}', values: 600x60}
      - {series: 'ringq_class_workers{class="default",state="parked"}', values: 600x60}
      - {series: 'ringq_class_workers{class="utility",state="blocked"}', values: 600x60}
    alert_rule_test:
      - alertname: RingqManyWorkers
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, class: default}
            exp_annotations:
              summary: Class default has over 1,000 threads.
  - interval: 1m
    input_series:
      - {series: 'ringq_queue_tasks_submitted_total{queue="(other)"}', values: 0+1x60}
      - {series: 'ringq_queue_tasks_submitted_total{queue="good"}', values: 0+1x60}
    alert_rule_test:
      - alertname: RingqTooManyNames
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: info, queue: (other)}
            exp_annotations:
              summary: There are too many queue names for each to have its own series.
