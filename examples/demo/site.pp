# starter apply site.pp --targets web
file { '/etc/motd':
  ensure  => file,
  content => "${facts['networking']['hostname']} is a ${facts['site_role']} web server.\n",
}
