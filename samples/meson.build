subdir('greeter')
subdir('thread_pool')
subdir('mailbox')
subdir('java_orders')
