"""OpenTelemetry's spans as steps, heard in this process or read from OTLP JSON."""
