subdir('support')
subdir('ffrt')
