# For `promtool test rules`. Each alert must wait out its delay, then fire for "bad" and for nothing else.
rule_files:
  - alerts.yml

tests:
  - name: WeftDown, whether the targets fail, vanish or have never answered
    interval: 1m
    input_series:
      - {series: 'weft_sched_procs{namespace="a", job="failing", instance="1"}', values: 2x9 stale}
      - {series: 'up{namespace="a", job="failing", instance="1"}', values: 1x9 0x200}
      - {series: 'weft_sched_procs{namespace="a", job="vanished", instance="1"}', values: 2x9 stale}
      - {series: 'up{namespace="a", job="vanished", instance="1"}', values: 1x9 stale}
      - {series: 'up{namespace="new", job="weft", instance="1"}', values: _x10 0x200}
      # The same job in another namespace, whose pod is replaced.
      - {series: 'weft_sched_procs{namespace="b", job="failing", instance="old"}', values: 2x9 stale}
      - {series: 'weft_sched_procs{namespace="b", job="failing", instance="new"}', values: _x11 2x200}
      - {series: 'up{namespace="a", job="foreign", instance="1"}', values: 0x200}
    alert_rule_test:
      - {alertname: WeftDown, eval_time: 11m, exp_alerts: []}
      - alertname: WeftDown
        eval_time: 12m
        exp_alerts: &down
          - exp_labels: {namespace: a, job: failing, severity: critical}
            exp_annotations:
              summary: No instance of failing answers.
              action: &revive Read the pods' events and last logs, and roll back a recent release. If you removed the service, silence this for a day.
          - exp_labels: {namespace: a, job: vanished, severity: critical}
            exp_annotations: {summary: No instance of vanished answers., action: *revive}
          - exp_labels: {namespace: new, job: weft, severity: critical}
            exp_annotations: {summary: No instance of weft answers., action: *revive}
      - {alertname: WeftDown, eval_time: 3h, exp_alerts: *down}
      - {alertname: WeftInstanceDown, eval_time: 3h, exp_alerts: []}

  - name: WeftInstanceDown
    interval: 1m
    input_series:
      - {series: 'up{job="shop", instance="bad"}', values: 0x20}
      - {series: 'up{job="shop", instance="good"}', values: 1x20}
      - {series: 'weft_sched_procs{job="shop", instance="good"}', values: 2x20}
      - {series: 'up{job="foreign", instance="other"}', values: 0x20}
    alert_rule_test:
      - {alertname: WeftInstanceDown, eval_time: 4m, exp_alerts: []}
      - alertname: WeftInstanceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: shop, instance: bad, severity: warning}
            exp_annotations:
              summary: bad does not answer, although other instances of shop do.
              action: Read its events and its last log. It may be failing as it starts.

  - name: WeftRestarting, also while it is down between two crashes
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{instance="bad"}', values: 0x4 300x4 600 stale}
      - {series: 'weft_sched_procs{instance="bad"}', values: 2x10 stale}
      - {series: 'process_start_time_seconds{instance="once"}', values: 0x4 300x80}
      - {series: 'weft_sched_procs{instance="once"}', values: 2x80}
      - {series: 'process_start_time_seconds{instance="foreign"}', values: 0+60x80}
    alert_rule_test:
      - {alertname: WeftRestarting, eval_time: 9m, exp_alerts: []}
      - alertname: WeftRestarting
        eval_time: 14m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: bad has restarted 2 times in the last hour.
              action: Read the end of its previous log for a crash, and its events for an OOM kill or a failed liveness probe.
      - {alertname: WeftRestarting, eval_time: 75m, exp_alerts: []}

  - name: WeftThrottled
    interval: 1m
    input_series:
      - {series: 'weft_cpu_periods_total{instance="bad"}', values: 0+600x30}
      - {series: 'weft_cpu_throttled_periods_total{instance="bad"}', values: 0+300x30}
      - {series: 'weft_cpu_periods_total{instance="good"}', values: 0+600x30}
      - {series: 'weft_cpu_throttled_periods_total{instance="good"}', values: 0+60x30}
      - {series: 'weft_cpu_periods_total{instance="unlimited"}', values: 0+0x30}
      - {series: 'weft_cpu_throttled_periods_total{instance="unlimited"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: WeftThrottled, eval_time: 9m, exp_alerts: []}
      - alertname: WeftThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The kernel freezes bad in 50% of CPU periods.
              action: Check that --pacing is on and --procs unset, then raise the CPU limit.

  - name: WeftPaced
    interval: 1m
    input_series:
      - {series: 'weft_sched_paced_seconds_total{instance="bad"}', values: 0+30x30}
      - {series: 'weft_sched_paced_seconds_total{instance="good"}', values: 0+6x30}
    alert_rule_test:
      - {alertname: WeftPaced, eval_time: 14m, exp_alerts: []}
      - alertname: WeftPaced
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Work on bad waits for CPU quota 50% of the time.
              action: Add replicas or raise the CPU limit.

  - name: WeftSchedulingSlow
    interval: 1m
    input_series:
      - {series: 'weft_sched_latency_seconds_bucket{instance="bad", le="0.05"}', values: 0+980x30}
      - {series: 'weft_sched_latency_seconds_bucket{instance="bad", le="0.1"}', values: 0+1000x30}
      - {series: 'weft_sched_latency_seconds_bucket{instance="bad", le="+Inf"}', values: 0+1000x30}
      - {series: 'weft_sched_latency_seconds_bucket{instance="good", le="0.05"}', values: 0+995x30}
      - {series: 'weft_sched_latency_seconds_bucket{instance="good", le="0.1"}', values: 0+1000x30}
      - {series: 'weft_sched_latency_seconds_bucket{instance="good", le="+Inf"}', values: 0+1000x30}
    alert_rule_test:
      - {alertname: WeftSchedulingSlow, eval_time: 9m, exp_alerts: []}
      - alertname: WeftSchedulingSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: One wake-up in a hundred on bad waits over 75ms to run.
              action: Add CPU if it is paced or has no idle processor; otherwise look for a busy node.

  - name: WeftOrphansGrowing
    interval: 1m
    input_series:
      - {series: 'weft_fibers_orphaned{instance="bad"}', values: 0+0x9 10+0x9 20+0x9 30+0x9 40+0x9 50+0x9}
      - {series: 'weft_fibers_orphaned{instance="steady"}', values: 7+0x59}
      - {series: 'weft_fibers_orphaned{instance="bursts"}', values: 0+10x7 0+20x7 0+30x7 0+40x7 0+50x7 0+60x7 0+70x7}
    alert_rule_test:
      - {alertname: WeftOrphansGrowing, eval_time: 35m, exp_alerts: []}
      - alertname: WeftOrphansGrowing
        eval_time: 55m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: At least 40 fibers on bad have outlived their requests, and more keep coming.
              action: Find where they start in weft_fibers_orphaned_by_site, and use weft::go or a weft::Timeout there.

  - name: WeftThreadCap, near the cap
    interval: 1m
    input_series:
      - {series: 'weft_sched_threads{instance="bad"}', values: 95+0x20}
      - {series: 'weft_sched_max_threads{instance="bad"}', values: 100+0x20}
      - {series: 'weft_sched_threads{instance="good"}', values: 50+0x20}
      - {series: 'weft_sched_max_threads{instance="good"}', values: 100+0x20}
    alert_rule_test:
      - {alertname: WeftThreadCap, eval_time: 4m, exp_alerts: []}
      - alertname: WeftThreadCap
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: bad is running out of threads.
              action: Move blocking calls into weft::blocking, or raise --max-threads and the pod's pid limit.

  - name: WeftThreadCap, at a pid limit
    interval: 1m
    input_series:
      - {series: 'weft_sched_thread_waits_total{instance="bad"}', values: 0+1x20}
      - {series: 'weft_sched_thread_waits_total{instance="good"}', values: 3+0x20}
    alert_rule_test:
      - {alertname: WeftThreadCap, eval_time: 4m, exp_alerts: []}
      - alertname: WeftThreadCap
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: bad is running out of threads.
              action: Move blocking calls into weft::blocking, or raise --max-threads and the pod's pid limit.

  - name: WeftDescriptorsLow
    interval: 1m
    input_series:
      - {series: 'weft_sched_procs{instance="bad"}', values: 1+0x20}
      - {series: 'process_open_fds{instance="bad"}', values: 900+0x20}
      - {series: 'process_max_fds{instance="bad"}', values: 1000+0x20}
      - {series: 'weft_sched_procs{instance="good"}', values: 1+0x20}
      - {series: 'process_open_fds{instance="good"}', values: 500+0x20}
      - {series: 'process_max_fds{instance="good"}', values: 1000+0x20}
      - {series: 'process_open_fds{instance="not-weft"}', values: 900+0x20}
      - {series: 'process_max_fds{instance="not-weft"}', values: 1000+0x20}
    alert_rule_test:
      - {alertname: WeftDescriptorsLow, eval_time: 4m, exp_alerts: []}
      - alertname: WeftDescriptorsLow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: bad uses 90% of its descriptors.
              action: If connections explain it, add replicas or shorten --idle-timeout; otherwise a handler leaks them.

  - name: WeftServerErrors
    interval: 1m
    input_series:
      - {series: 'weft_http_requests_total{route="/bad", code="200"}', values: 0+90x20}
      - {series: 'weft_http_requests_total{route="/bad", code="502"}', values: 0+10x20}
      - {series: 'weft_http_requests_total{route="/good", code="200"}', values: 0+900x20}
      - {series: 'weft_http_requests_total{route="/good", code="499"}', values: 0+90x20}
      - {series: 'weft_http_requests_total{route="/good", code="500"}', values: 0+10x20}
    alert_rule_test:
      - {alertname: WeftServerErrors, eval_time: 4m, exp_alerts: []}
      - alertname: WeftServerErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {route: /bad, severity: critical}
            exp_annotations:
              summary: 10% of requests for /bad fail.
              action: Read the log for a 500, check the upstream for a 502 or 504, and roll back a recent release.

  - name: WeftOverloaded
    interval: 1m
    input_series:
      - {series: 'weft_http_refusals_total{instance="bad", cause="queue_time"}', values: 0+600x20}
      - {series: 'weft_http_refusals_total{instance="good", cause="queue_time"}', values: 0+6x20}
      - {series: 'weft_http_refusals_total{instance="good", cause="malformed"}', values: 0+600x20}
    alert_rule_test:
      - {alertname: WeftOverloaded, eval_time: 4m, exp_alerts: []}
      - alertname: WeftOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, cause: queue_time, severity: critical}
            exp_annotations:
              summary: bad turns away 10 clients a second, for queue_time.
              action: Add replicas, or raise the limit that the cause names.

  - name: WeftOverloaded, for lack of threads
    interval: 1m
    input_series:
      - {series: 'weft_http_refusals_total{instance="bad", cause="threads"}', values: 0+600x30}
    alert_rule_test:
      - alertname: WeftOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, cause: threads, severity: critical}
            exp_annotations:
              summary: bad turns away 10 clients a second, for threads.
              action: Add replicas, or raise the limit that the cause names.

  - name: A contained tenant raises only its warning
    interval: 1m
    input_series:
      - {series: 'weft_tenant_refusals_total{instance="bad", tenant="acme"}', values: 0+600x30}
      - {series: 'weft_tenant_refusals_total{instance="bad", tenant="quiet"}', values: 0+0x30}
      - {series: 'weft_tenant_refusals_total{instance="bad", tenant="other"}', values: 0+6x30}
      - {series: 'weft_http_refusals_total{instance="bad", cause="queue_time"}', values: 0+306x30}
      - {series: 'weft_http_refusals_total{instance="bad", cause="threads"}', values: 0+300x30}
      - {series: 'weft_http_requests_total{instance="bad", route="/bad", code="200"}', values: 0+600x30}
      - {series: 'weft_http_requests_total{instance="bad", route="/bad", code="503"}', values: 0+606x30}
      - {series: 'weft_sched_paced_seconds_total{instance="bad"}', values: 0+30x30}
      - {series: 'process_cpu_seconds_total{instance="bad"}', values: 0+29x30}
      - {series: 'weft_cpu_limit_cores{instance="bad"}', values: 0.5x30}
    alert_rule_test:
      - {alertname: WeftNoisyTenant, eval_time: 4m, exp_alerts: []}
      - alertname: WeftNoisyTenant
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, tenant: acme, severity: warning}
            exp_annotations:
              summary: bad refuses 10 requests a second from tenant acme, which asks for more than its share.
              action: Other tenants are not being refused. Ask this one to slow down, or raise its weight, or add replicas.
      - {alertname: WeftOverloaded, eval_time: 25m, exp_alerts: []}
      - {alertname: WeftServerErrors, eval_time: 25m, exp_alerts: []}
      - {alertname: WeftPaced, eval_time: 25m, exp_alerts: []}
      - {alertname: WeftCpuNearLimit, eval_time: 25m, exp_alerts: []}

  - name: A new tenant pages nobody when its flood starts or ends
    interval: 1m
    input_series:
      - {series: 'weft_tenant_refusals_total{instance="bad", tenant="acme"}', values: _x10 600+600x10 6600x15}
      - {series: 'weft_http_refusals_total{instance="bad", cause="queue_time"}', values: 0x9 600+600x10 6600x15}
      - {series: 'weft_http_requests_total{instance="bad", route="/bad", code="200"}', values: 0+600x36}
      - {series: 'weft_http_requests_total{instance="bad", route="/bad", code="503"}', values: 0x9 600+600x10 6600x15}
    alert_rule_test:
      - {alertname: WeftOverloaded, eval_time: 15m, exp_alerts: []}
      - {alertname: WeftServerErrors, eval_time: 15m, exp_alerts: []}
      - {alertname: WeftOverloaded, eval_time: 16m, exp_alerts: []}
      - {alertname: WeftServerErrors, eval_time: 16m, exp_alerts: []}
      - {alertname: WeftOverloaded, eval_time: 24m, exp_alerts: []}
      - {alertname: WeftServerErrors, eval_time: 24m, exp_alerts: []}
      - {alertname: WeftOverloaded, eval_time: 26m, exp_alerts: []}
      - {alertname: WeftServerErrors, eval_time: 26m, exp_alerts: []}

  - name: A contained tenant hides no other failure
    interval: 1m
    input_series:
      - {series: 'weft_tenant_refusals_total{instance="bad", tenant="acme"}', values: 0+600x30}
      - {series: 'weft_http_refusals_total{instance="bad", cause="queue_time"}', values: 0+600x30}
      - {series: 'weft_http_refusals_total{instance="bad", cause="connection_limit"}', values: 0+600x30}
      - {series: 'weft_http_requests_total{instance="bad", route="/bad", code="200"}', values: 0+90x30}
      - {series: 'weft_http_requests_total{instance="bad", route="/bad", code="500"}', values: 0+10x30}
      - {series: 'weft_http_requests_total{instance="bad", route="/bad", code="503"}', values: 0+600x30}
    alert_rule_test:
      - alertname: WeftNoisyTenant
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, tenant: acme, severity: warning}
            exp_annotations:
              summary: bad refuses 10 requests a second from tenant acme, which asks for more than its share.
              action: Other tenants are not being refused. Ask this one to slow down, or raise its weight, or add replicas.
      - alertname: WeftOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, cause: connection_limit, severity: critical}
            exp_annotations:
              summary: bad turns away 10 clients a second, for connection_limit.
              action: Add replicas, or raise the limit that the cause names.
      - alertname: WeftServerErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {route: /bad, severity: critical}
            exp_annotations:
              summary: 10% of requests for /bad fail.
              action: Read the log for a 500, check the upstream for a 502 or 504, and roll back a recent release.

  - name: Refusals of a second tenant are an overload
    interval: 1m
    input_series:
      - {series: 'weft_tenant_refusals_total{instance="bad", tenant="acme"}', values: 0+600x30}
      - {series: 'weft_tenant_refusals_total{instance="bad", tenant="quiet"}', values: 0+120x30}
      - {series: 'weft_http_refusals_total{instance="bad", cause="queue_time"}', values: 0+720x30}
      - {series: 'weft_http_requests_total{instance="bad", route="/bad", code="200"}', values: 0+720x30}
      - {series: 'weft_http_requests_total{instance="bad", route="/bad", code="503"}', values: 0+720x30}
    alert_rule_test:
      - {alertname: WeftNoisyTenant, eval_time: 15m, exp_alerts: []}
      - alertname: WeftOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, cause: queue_time, severity: critical}
            exp_annotations:
              summary: bad turns away 12 clients a second, for queue_time.
              action: Add replicas, or raise the limit that the cause names.
      - alertname: WeftServerErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {route: /bad, severity: critical}
            exp_annotations:
              summary: 50% of requests for /bad fail.
              action: Read the log for a 500, check the upstream for a 502 or 504, and roll back a recent release.

  - name: Refusals of many small tenants are an overload
    interval: 1m
    input_series:
      - {series: 'weft_tenant_refusals_total{instance="bad", tenant="other"}', values: 0+600x30}
      - {series: 'weft_http_refusals_total{instance="bad", cause="queue_time"}', values: 0+600x30}
    alert_rule_test:
      - {alertname: WeftNoisyTenant, eval_time: 15m, exp_alerts: []}
      - alertname: WeftOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, cause: queue_time, severity: critical}
            exp_annotations:
              summary: bad turns away 10 clients a second, for queue_time.
              action: Add replicas, or raise the limit that the cause names.

  - name: WeftCpuNearLimit
    interval: 1m
    input_series:
      - {series: 'process_cpu_seconds_total{instance="bad"}', values: 0+114x30}
      - {series: 'weft_cpu_limit_cores{instance="bad"}', values: 2x30}
      - {series: 'process_cpu_seconds_total{instance="good"}', values: 0+78x30}
      - {series: 'weft_cpu_limit_cores{instance="good"}', values: 2x30}
      - {series: 'process_cpu_seconds_total{instance="unlimited"}', values: 0+114x30}
      - {series: 'weft_cpu_limit_cores{instance="unlimited"}', values: 0x30}
    alert_rule_test:
      - {alertname: WeftCpuNearLimit, eval_time: 14m, exp_alerts: []}
      - alertname: WeftCpuNearLimit
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: bad uses 95% of its CPU limit.
              action: Add replicas or raise the CPU limit.

  - name: WeftMemoryHigh
    interval: 1m
    input_series:
      - {series: 'weft_memory_used_bytes{instance="bad"}', values: 75x20}
      - {series: 'weft_memory_limit_bytes{instance="bad"}', values: 100x20}
      - {series: 'weft_memory_used_bytes{instance="good"}', values: 60x20}
      - {series: 'weft_memory_limit_bytes{instance="good"}', values: 100x20}
      - {series: 'weft_memory_used_bytes{instance="unlimited"}', values: 75x20}
      - {series: 'weft_memory_limit_bytes{instance="unlimited"}', values: 0x20}
    alert_rule_test:
      - {alertname: WeftMemoryHigh, eval_time: 9m, exp_alerts: []}
      - alertname: WeftMemoryHigh
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: bad uses 75% of its memory limit.
              action: See which route holds it in weft_http_memory_bytes, or else in /debug/pprof/heap.

  - name: WeftCertificateExpiring
    interval: 1m
    input_series:
      - {series: 'weft_tls_certificate_expiry_timestamp_seconds{instance="bad"}', values: 87600x30}
      - {series: 'weft_tls_certificate_expiry_timestamp_seconds{instance="good"}', values: 864000x30}
    alert_rule_test:
      - {alertname: WeftCertificateExpiring, eval_time: 14m, exp_alerts: []}
      - alertname: WeftCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: The certificate of bad expires in 1d 0h 0m 0s.
              action: Renew it. If the files are new already, the log says why they were not loaded.
