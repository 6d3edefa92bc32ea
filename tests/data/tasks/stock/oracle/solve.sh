#!/bin/bash
echo bolts > reorder.txt
echo 1 > /srv/count.txt
