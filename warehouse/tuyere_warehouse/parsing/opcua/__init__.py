"""A read-only OPC UA client. These modules need the `opcua` extra."""
