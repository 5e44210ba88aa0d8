<?php
$request = curl_init("https://api.shop.test/php/$argv[1]");
curl_setopt_array($request, [CURLOPT_POSTFIELDS => "", CURLOPT_FAILONERROR => true]);
curl_exec($request) or throw new Exception(curl_error($request));
