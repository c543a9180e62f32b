package com.google.protobuf;

public abstract class GeneratedMessageV3 {}
