file { '/root/bench':
  ensure => directory,
}

file { '/root/bench/kernel':
  content => "${facts['kernel']}\n",
}

notify { 'hello': }
