# For .gitlab-ci.yml in your project. A leak fails the job, and appears among the merge request's
# failed tests. The runner needs a GPU, and gpuleak on its PATH.
gpu-leaks:
  tags: [gpu]
  script:
    - mkdir reports && gpuleak run --exit-code 1 --json reports/%p.json -- ./run-tests
  after_script:
    - gpuleak report --output leaks.xml reports
    - gpuleak report --output leaks.html reports
  artifacts:
    when: always
    paths: [leaks.html]
    reports:
      junit: leaks.xml
