subdir('opencl')
subdir('cuda')
