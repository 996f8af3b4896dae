apiVersion: apps/v1
kind: Deployment
metadata: {name: backup}
spec:
  selector: {matchLabels: {app: backup}}
  template:
    metadata: {labels: {app: backup}}
    spec:
      serviceAccountName: backup
      containers:
        - {name: manager, image: example.test/backup, command: [/manager]}
