# Add this entry to `outputs` in suricata.yaml. A stock eve.json works too, but much of it is read only to be skipped.
#
#     detector run /var/log/suricata/flow.json --follow --out verdicts
outputs:
  - eve-log:
      enabled: yes
      filetype: regular
      filename: flow.json
      types:
        - flow  # not netflow, which logs each direction apart
        - dns   # these four give the detections names and alerts, and may be left out
        - tls
        - http
        - alert
