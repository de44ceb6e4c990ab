# scripts/lint runs only the Lint cops.
AllCops:
  NewCops: enable
  SuggestExtensions: false
  Exclude: ['.git/**/*', '.tools/**/*', '**/.rivet/**/*', '**/testdata/**/*', 'bin/**/*', 'dist/**/*']

# Its first line holds flags for Ruby, which is always given the program by name.
Lint/ScriptPermission:
  Exclude: [internal/puppet/ruby/header.rb]
