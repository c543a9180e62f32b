subdir('hessian')
subdir('serialization')
