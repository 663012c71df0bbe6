# The single-pod job under another name, which assigns new samples with a stored model.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../job
patches:
  - target: {kind: Job, name: dfuzzy}
    patch: |
      - op: replace
        path: /metadata/name
        value: dfuzzy-predict
      - op: replace
        path: /spec/template/spec/containers/0/args
        value:
          - dfuzzy
          - predict
          - $(MODEL)
          - $(PREDICT_INPUT)
          - --output=$(PREDICT_OUTPUT)
          - --workspace=$(WORKSPACE)
          - --overwrite # a retry may follow an attempt that was stopped just after it had written
          - --json
