version: 5
hierarchy:
  - name: By role
    path: roles/%{facts.site_role}.yaml
