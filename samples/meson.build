subdir('greeter')
subdir('thread_pool')
subdir('mailbox')
