##! Sends Zeek's conn, dns, ssl and http logs straight to Kafka, for a sensor that is to run nothing else.
##! A sensor that writes conn.log to disk needs no script: every stock form of that log is read as it is.
##!
##! Install the plugin with `zkg install seisollc/zeek-kafka`, and load this file from local.zeek.
##! Then run one of these for each sensor's topic, on any machine:
##!
##!     detector replay --from-topic zeek --bootstrap kafka.example.org:9093 --kafka-tls

@load packages/zeek-kafka

redef Kafka::topic_name = "zeek";
redef Kafka::logs_to_send = set(Conn::LOG, DNS::LOG, SSL::LOG, HTTP::LOG);
redef Kafka::kafka_conf = table(
    ["metadata.broker.list"] = "kafka.example.org:9093",
    ["security.protocol"] = "ssl",
    ["compression.codec"] = "lz4"
);
