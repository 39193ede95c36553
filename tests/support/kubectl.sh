#!/bin/sh
# Stands in for kubectl. It records each call, and answers from files in the project's folder.
echo "$*" >> kubectl.log
case "$*" in
  *deployment/gone*) echo 'Error from server (NotFound): deployments.apps "gone" not found' >&2; exit 1 ;;
  "get deployment/"*) cat deployment.dial ;;
  "get "*) echo "web-1   0/1   CrashLoopBackOff" ;;
  "logs "*) echo "panic: out of memory" ;;
  "rollout history "*) echo '{"metadata": {"creationTimestamp": "2026-01-05T09:00:00Z"},
    "spec": {"template": {"spec": {"containers": [{"image": "web:1"}]}}}}' ;;
  "rollout restart deployment/killed"*) kill -KILL $$ ;;
  *) echo "deployment.apps/web changed" ;;
esac
