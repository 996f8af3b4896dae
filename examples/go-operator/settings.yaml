apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels: {backup: wanted}
