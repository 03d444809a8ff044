# SPDX-License-Identifier: GPL-2.0
# Prometheus alerts on "rtrsctl metrics". For each, "rtrsctl doctor" names the cause and the cure.
# A drained path is not wanted, and raises none.
groups:
  - name: rtrs
    rules:
      - alert: RtrsSessionDown
        expr: rtrs_session_paths_up{side="client"} == 0 unless rtrs_session_paths_wanted == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Session {{ $labels.session }} on {{ $labels.instance }} has no path"

      - alert: RtrsDiskFailed
        expr: rtrs_disk_cause and ignoring (cause, state) rtrs_disk_state{state="failed"} == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            Disk {{ or $labels.name $labels.disk }} on {{ $labels.instance }} has failed:
            {{ $labels.cause }}

      # With no cause among its labels, this stays pending while the cause changes.
      - alert: RtrsDiskHolding
        expr: rtrs_disk_state{state="holding"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            Disk {{ or $labels.name $labels.disk }} on {{ $labels.instance }} is holding its I/O

      - alert: RtrsDiskMissing
        expr: rtrs_disk_state{state="missing"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Disk {{ $labels.name }} on {{ $labels.instance }} is configured, but not mapped"

      - alert: RtrsExportUnavailable
        expr: rtrs_export_state{state=~"missing|no_device|paused"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Export {{ $labels.export }} on {{ $labels.instance }}: {{ $labels.state }}"

      - alert: RtrsExportErrors
        expr: increase(rtrs_export_errors_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The device of {{ $labels.export }} on {{ $labels.instance }} fails requests"

      - alert: RtrsRequestStalled
        expr: rtrs_session_oldest_request_seconds > 30
        labels: {severity: critical}
        annotations:
          summary: "A request of {{ $labels.session }} has waited {{ $value | humanizeDuration }}"

      - alert: RtrsRedundancyLost
        expr: rtrs_session_paths_up == 1 and rtrs_session_paths_wanted > 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Session {{ $labels.session }} on {{ $labels.instance }} has only one path left"

      # A server may well have mainline clients. A client that means it sets protocol = v2.
      - alert: RtrsProtocolFallback
        expr: rtrs_session_fallback{side="client"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Session {{ $labels.session }} on {{ $labels.instance }} has fallen back to v2.0"

      - alert: RtrsPathDown
        expr: rtrs_path_up == 0 unless rtrs_path_wanted == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Path {{ $labels.path }} of {{ $labels.session }} is down"

      - alert: RtrsPathFlapping
        expr: increase(rtrs_path_reconnects_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "Path {{ $labels.path }} of {{ $labels.session }} keeps reconnecting"

      # A standby may be slow. Only the client knows which path is one.
      - alert: RtrsPathSlow
        expr: >
          (rtrs_path_round_trip_seconds > 0.001 and rtrs_path_up == 1)
          > ignoring (path) group_left
          4 * min without (path) (rtrs_path_round_trip_seconds and rtrs_path_up == 1)
          unless rtrs_path_priority
          > ignoring (path) group_left min without (path) (rtrs_path_priority)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Path {{ $labels.path }} of {{ $labels.session }} is much slower than another"

      - alert: RtrsClientRefused
        expr: >
          increase(rtrs_server_drops_total{reason=~
            "auth_.+|.+_key|.+_not_allowed|wrong_identity|replayed_proof|downgrade"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has refused a client: {{ $labels.reason }}"

      - alert: RtrsLimitReached
        expr: increase(rtrs_server_drops_total{reason=~"too_many_.+|memory_limit"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has reached a limit: {{ $labels.reason }}"

      - alert: RtrsRdmaErrors
        expr: increase(rtrs_port_errors_total{source="port", counter!~".+_wrfe"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "RTRS has met {{ $labels.counter }} on {{ $labels.device }}/{{ $labels.port }}"

      - alert: RtrsPacketLoss
        expr: rate(rtrs_port_errors_total{counter=~".+_oos"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }}/{{ $labels.port }} keeps losing packets"

      - alert: RtrsConfigInvalid
        expr: rtrs_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "rtrs.conf on {{ $labels.instance }} is wrong, and would fail at the next boot"

      - alert: RtrsMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?rtrs.prom"} > 300
        labels: {severity: warning}
        annotations:
          summary: "rtrs-metrics.timer has stopped on {{ $labels.instance }}"
